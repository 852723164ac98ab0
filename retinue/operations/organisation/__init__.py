"""The organisation's Acts: mail, the board, memory, status, audit, costs and handover."""

from retinue.operations.acts import Act
from retinue.operations.organisation import board, costs, handover, mail, memory, oversight

ACTS: tuple[type[Act], ...] = (
    *(mail.Send, mail.Receive, mail.Announce),
    *(board.Create, board.List, board.Claim, board.Complete, board.Cancel, board.Remove, board.Undo, board.Edit),
    *(memory.Save, memory.Recall, memory.Correct, memory.Forget),
    *(oversight.Status, oversight.Run, costs.Costs, oversight.Doctor),
    handover.Replace,
)
