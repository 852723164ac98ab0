#!/bin/sh
# Gives the container a home that links to the shared configuration, and runs `retinue` with the arguments.
set -eu

furnish() {
  mkdir -p -m 700 "$1"
  # What was linked last time may be gone from the shared folder.
  find "$1" \( -path "$1/workspaces" -o -path "$1/mirrors" -o -path "$1/snapshots" \) -prune -o -lname "$HOME/shared/*" -exec rm {} +
  cp --recursive --symbolic-link --remove-destination --no-preserve=mode "$HOME/shared/." "$1"
  # A skill may not read a file outside its folder, which a link would be.
  if [ -d "$HOME/shared/skills" ]; then
    rm -rf "$1/skills"
    cp --recursive --no-preserve=mode "$HOME/shared/skills" "$1/skills"
  fi
  # Retinue writes the team in force to this file, so it cannot be a link into a read-only folder.
  if [ -e "$HOME/shared/team.yml" ]; then
    cp --remove-destination --no-preserve=mode "$HOME/shared/team.yml" "$1/team.yml"
  fi
}

furnish "$RETINUE_HOME"

if [ "${1-}" = worker ]; then
  # Replicas share one volume. Each takes the first home that nobody holds, so a new container carries on
  # with an old one's identity and workspaces. The kernel frees the lock however the worker ends.
  number=1
  until exec 9>"$HOME/workers/$number.lock" && flock --nonblock 9; do
    [ $? = 1 ] || exit 1
    number=$((number + 1))
  done
  export RETINUE_HOME="$HOME/workers/$number"
  furnish "$RETINUE_HOME"
fi

exec retinue "$@"
