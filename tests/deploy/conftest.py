import socket
from uuid import uuid4

import pytest
from services import ROOT, Connector, Oracle, Process, free_port


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    port = free_port()
    with Process(tmp_path_factory.mktemp("kafka") / "log", ROOT / "tests/kafka/broker", port) as broker:
        broker.wait_until("Kafka listens", lambda: socket.create_connection(("127.0.0.1", port))).close()
        yield f"127.0.0.1:{port}"


@pytest.fixture
def oracle(tmp_path):
    with Oracle(tmp_path) as database:
        yield database


@pytest.fixture
def start(tmp_path, oracle, kafka):
    """Starts connectors that capture schema APP. A keyword such as `oracle_user` overrides that setting."""
    started, defaults = (
        [],
        {
            "oracle_connect": oracle.connect,
            "oracle_user": oracle.user,
            "oracle_password": oracle.password,
            "oracle_client_dir": oracle.client,
            "capture_include": "APP.*",
            "kafka_bootstrap": kafka,
            "kafka_topic_prefix": uuid4().hex,
            "http_token": "token",
        },
    )

    def start(**settings) -> Connector:
        variables = {f"REDOTAP_{name.upper()}": str(value) for name, value in (defaults | settings).items()}
        started.append(Connector(tmp_path / f"{len(started)}.log", ["run", "--on-stop", "stay"], variables))
        return started[-1]

    yield start
    for connector in started:
        connector.stop()
