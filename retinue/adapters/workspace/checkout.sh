# The git work that is done inside the sandbox, in the checkout. Arguments: a function, then its own.
#
# $OURS is a git directory of Retinue's own, so that nothing depends on the state of the agent's. $SOURCE and $OWN
# are read-only: the source's history, and this Ticket's with the patterns to leave out.
set -euo pipefail

attach() { # GIT_DIR OBJECTS...
    local folder=$1
    shift
    GIT_DIR=$folder git init --quiet --template= &&
        printf '%s\n' "$@" >"$folder/objects/info/alternates" &&
        if [ -f "$1/../shallow" ]; then cat "$1/../shallow" >"$folder/shallow"; fi
}

# Use our own git directory, and make it afresh if it is missing or spoiled.
ours() {
    export GIT_DIR="$OURS" GIT_WORK_TREE="$PWD"
    rm -f "$OURS/index.lock"
    if [ -f "$OWN/shallow" ] && [ -d "$OURS" ]; then cat "$OWN/shallow" >"$OURS/shallow"; fi
    git ls-files -- . ':!*' >/dev/null 2>&1 && return
    rm -rf "$OURS"
    attach "$OURS" "$OWN/objects" "$SOURCE/objects"
}

# Make the tracked files those of COMMIT, and leave alone the ones that already are.
move() { # COMMIT
    ours
    git read-tree --reset -u "$1"
}

# Look at files that were copied or have only just been written, so that git need not read them again.
refresh() {
    ours
    git update-index -q --refresh >/dev/null || true
    touch "$OURS/index"
}

# Print how the files differ from COMMIT.
status() { # COMMIT
    ours
    git read-tree --reset "$1"
    echo "$1" >"$OURS/HEAD"
    list_changes
}

list_changes() {
    export GIT_DIR="$OURS" GIT_WORK_TREE="$PWD"
    git status --porcelain=v2 -z --untracked-files=all --no-renames --ignore-submodules=none
}

# Print what the agent's own repository says: the newest commit of the base that it has merged, how its index differs
# from COMMIT, the files with conflicts, and any state in which the files are not the whole of its work.
intentions() { # COMMIT BASE_TIP BRANCH
    git merge-base "$2" HEAD $(git rev-parse --quiet --verify MERGE_HEAD) || true
    printf '\0\0\0'
    git diff-index --cached --name-status -z --no-renames --diff-filter=AD "$1" || true
    printf '\0\0\0'
    git diff-files --name-only -z --diff-filter=U || true
    printf '\0\0\0'
    for state in rebase-merge rebase-apply sequencer; do [ ! -d ".git/$state" ] || echo unfinished; done
    [ -z "$(git rev-list -1 "refs/heads/$3" --not HEAD "$2" 2>/dev/null)" ] || echo elsewhere
    [ -z "$(git stash list 2>/dev/null)" ] || echo stash
}

# Keep files out of the way of a move. One that the move has changed comes back under another name.
set_aside() { # PATH...
    rm -rf "$OURS/aside" && mkdir "$OURS/aside"
    for path; do [ ! -f "$path" ] || cp --parents --preserve -- "$path" "$OURS/aside"; done
}

bring_back() { # PATH SUFFIX
    [ ! -f "$OURS/aside/$1" ] || { mkdir -p -- "$(dirname -- "$1")" && mv -- "$OURS/aside/$1" "$1$2"; }
}

# Commit our index, with a bundle of the commit in $OURS/bundle.
commit() { # TREE PARENT...
    export GIT_DIR="$OURS"
    local tree=$1 parents=()
    shift
    for parent; do parents+=(-p "$parent"); done
    git update-ref refs/heads/work "$(git commit-tree "$tree" "${parents[@]}" -m "Work in progress")"
    git bundle create --quiet "$OURS/bundle" work "^$1" ${BASE_TIP:+"^$BASE_TIP"}
    git rev-parse refs/heads/work
}

# Put the agent's own repository on BRANCH at COMMIT, touching no file. Its stashes and branches are kept if it works.
adopt() { # BRANCH COMMIT BASE BASE_TIP
    point "$@" || { rm -rf .git && point "$@"; }
}

point() {
    [ ! -L .git ] || return
    if [ ! -f .git/config ] || ! grep -qs "$OWN" .git/objects/info/alternates; then
        attach .git "$OWN/objects" "$SOURCE/objects" && printf '%s\n' "$SETTINGS" >>.git/config || return
    fi
    if [ -f "$OWN/shallow" ]; then cat "$OWN/shallow" >.git/shallow; fi
    rm -rf .git/{index.lock,MERGE_HEAD,CHERRY_PICK_HEAD,REVERT_HEAD}
    git symbolic-ref HEAD "refs/heads/$1" &&
        git update-ref HEAD "$2" &&
        cp --preserve=timestamps "$OURS/index" .git/index &&
        learn_branches "$1" "$3" "$4"
}

learn_branches() { # BRANCH BASE BASE_TIP
    # With no log and then packed, since each of a thousand branches would otherwise leave two files.
    git -c core.logAllRefUpdates=false \
        fetch --quiet --prune --force --update-shallow --no-auto-gc --no-recurse-submodules --no-write-fetch-head \
        "$SOURCE" '+refs/heads/*:refs/remotes/origin/*' '+refs/upstream/*:refs/remotes/upstream/*' \
        '+refs/tags/*:refs/tags/*' || return
    git pack-refs --all || true
    [ -n "$2" ] || return 0
    git update-ref "refs/remotes/origin/$2" "$3" &&
        git symbolic-ref refs/remotes/origin/HEAD "refs/remotes/origin/$2" &&
        if [ "$2" != "$1" ]; then git update-ref "refs/heads/$2" "$3" || true; fi
}

# Check a submodule out: from its mirror if it has one, and otherwise as far as the sandbox's network allows.
submodule() { # PATH COMMIT URL OBJECTS
    [ "$(git --git-dir="$1/.git" rev-parse HEAD 2>/dev/null)" != "$2" ] || return 0
    mkdir -p -- "$1" && cd -- "./$1"
    [ -d .git ] || rm -f .git
    if [ -n "$4" ]; then attach .git "$4"; else git init --quiet --template=; fi
    git config remote.origin.url "$3"
    git config remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
    git cat-file -e "$2" 2>/dev/null || git fetch --quiet origin "$2" || git fetch --quiet origin || {
        rm -rf .git
        return 1
    }
    git checkout --quiet --force --detach "$2"
}

"$@"
