"""One long-lived sandbox per Ticket. `docs/operating/sandbox.md` says what it guarantees."""
