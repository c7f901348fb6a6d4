"""The service that a team would write for itself: FastAPI, scikit-learn and an ORM.

It calibrates a score, applies a threshold, draws an audit and commits one row for each request.
It is as durable as Truing, and is given the same uvicorn, but checks no token.
Run as ``python -m benchmarks.plain_service DATABASE_URL``.
"""

import random
import socket
import sys
from datetime import UTC, datetime

import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn.linear_model import LogisticRegression
from sqlalchemy import JSON, UniqueConstraint, create_engine, event
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


class Base(DeclarativeBase):
    pass


class Decision(Base):
    __tablename__ = "decisions"
    __table_args__ = (UniqueConstraint("item", "question"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    item: Mapped[str]
    question: Mapped[str]
    model: Mapped[str]
    predicted: Mapped[str]
    confidence: Mapped[float]
    cohorts: Mapped[dict] = mapped_column(JSON)
    calibrated: Mapped[float]
    route: Mapped[str]
    audited: Mapped[bool]
    time: Mapped[datetime]


class Asked(BaseModel):
    item: str
    question: str
    model: str
    predicted: str
    confidence: float
    cohorts: dict[str, str] = {}


def create_app(url):
    sqlite = url.startswith("sqlite")
    engine = create_engine(url, pool_size=40, connect_args={"timeout": 60} if sqlite else {})
    if sqlite:

        @event.listens_for(engine, "connect")
        def durable(connection, _):
            connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")

    Base.metadata.create_all(engine)
    scores = np.random.default_rng(0).uniform(size=(1000, 2))
    calibrator = LogisticRegression().fit(scores[:, :1], scores[:, 1] < scores[:, 0])
    app = FastAPI()

    @app.post("/v1/decisions")
    def decide(asked: Asked):
        result = {
            "calibrated": float(calibrator.predict_proba([[asked.confidence]])[0, 1]),
            "route": "automate" if asked.confidence >= 0.7 else "manual",
            "audited": random.random() < 0.03,
        }
        with Session(engine) as session:
            session.add(Decision(**asked.model_dump(), **result, time=datetime.now(UTC)))
            session.commit()
        return result

    return app


if __name__ == "__main__":
    service = create_app(sys.argv[1])
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(service, log_level="warning")).run([listener])
