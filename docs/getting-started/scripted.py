"""Run a `retinue` command with the demo's scripted model. The first run creates `shop`, beside the home."""

import asyncio
import os

from retinue.adapters.config import Home
from retinue.adapters.scripted_model import ScriptedModel
from retinue.cli import demo_story, main

if not (shop := Home.locate().path.with_name("shop")).exists():
    asyncio.run(demo_story.make_repository(shop))
with ScriptedModel(demo_story.script) as model:
    os.environ.update(model.environment)
    main()
