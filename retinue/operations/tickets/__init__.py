"""A Ticket's life: its next step, its retries and children, and the Requests that it waits on."""
