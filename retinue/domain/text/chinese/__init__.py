"""The Chinese of what Retinue writes in English, keyed by the English sentence.

A placeholder in a key stands for any text, which is kept as it is, unless it says otherwise:

- `{x:id}` is text without spaces.
- `{x:line}` is text on one line.
- `{x:name}` is an identity, which is shown by name.
- `{x:words}` is translated in turn if it is known.
- `{x:list}` is several of those, between semicolons.
- `{x:word}` must be known. This keeps a short sentence from matching someone else's words.
"""

from retinue.domain.text.chinese.causes import CAUSES
from retinue.domain.text.chinese.notes import NOTES
from retinue.domain.text.chinese.platforms import PLATFORMS
from retinue.domain.text.chinese.problems import PROBLEMS
from retinue.domain.text.chinese.refusals import REFUSALS
from retinue.domain.text.chinese.words import WORDS

SENTENCES = REFUSALS | CAUSES | PLATFORMS | PROBLEMS | NOTES

__all__ = ["SENTENCES", "WORDS"]
