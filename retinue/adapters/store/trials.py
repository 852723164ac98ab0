"""Trials, each stored whole."""

from sqlalchemy import select

from retinue.adapters.store.locks import shared
from retinue.adapters.store.rows import Rows, stored
from retinue.adapters.store.schema import trials
from retinue.domain.errors import Refused
from retinue.domain.trial import Trial


class Trials(Rows):
    @shared
    def get(self, id: str) -> Trial:
        if trial := self._one(Trial, trials, id=id):
            return trial
        raise Refused("TRIAL_NOT_FOUND", f"There is no trial {id}; `retinue trials` lists them.")

    def save(self, trial: Trial) -> Trial:
        columns = {"open": trial.ended_at is None, "created_at": trial.created_at.timestamp()}
        self._put(trials, {"id": trial.id}, **columns, data=stored(trial))
        return trial

    def recent(self, limit: int) -> list[Trial]:
        return self._all(Trial, select(trials.c.data).order_by(trials.c.created_at.desc()).limit(limit))

    def open_ids(self) -> list[str]:
        return list(self.sql.scalars(select(trials.c.id).where(trials.c.open)))
