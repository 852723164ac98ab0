"""Turning people's messages into Tickets and answers: listening, storing, the gate and Eval."""
