"""From what people send to Tickets and answers: listening, storing, the gate and Eval."""
