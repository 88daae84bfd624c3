"""What can be checked of the image, the compose file and the workflows without running them."""

import json
import re
from pathlib import Path

from services import ROOT, run


def test_the_workflows_pass_actionlint():
    run("actionlint", cwd=ROOT)


def test_the_compose_file_is_valid_and_mounts_files_that_exist():
    services = json.loads(run("docker-compose", "--file", ROOT / "deploy/compose.yaml", "config", "--format=json"))
    services = services["services"].values()
    assert not [mount for each in services for mount in each.get("volumes", []) if not Path(mount["source"]).exists()]
    assert {port["host_ip"] for each in services for port in each["ports"]} == {"127.0.0.1"}
    run("promtool", "check", "config", ROOT / "deploy/prometheus/prometheus.yml")


def test_the_build_context_is_enough_for_cargo(tmp_path):
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (tmp_path / name).symlink_to(ROOT / name)
    run("cargo", "metadata", "--locked", "--offline", "--no-deps", "--format-version=1", cwd=tmp_path)
    for source in (ROOT / "src").rglob("*.rs"):
        for included in re.findall(r'include_(?:str|bytes)!\("([^"]+)"', source.read_text()):
            assert (tmp_path / (source.parent / included).resolve().relative_to(ROOT)).exists()
    version = re.search(r'rust-version = "(.+)"', (ROOT / "Cargo.toml").read_text())[1]
    assert set(re.findall(r"FROM rust:([\d.]+)", (ROOT / "deploy/Dockerfile").read_text())) == {version}
