"""What every forge shares. A forge's own folder adds its options, a `Client`, a `Repository` and its webhooks."""
