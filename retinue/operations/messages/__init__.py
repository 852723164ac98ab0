"""What Retinue says: chat messages, mail and the timeline. Each is stored first and sent afterwards."""
