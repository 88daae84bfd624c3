"""The Helm chart, against a real API server. There is no kubelet, so `Pod` stands in for one."""

import json
import subprocess
import tomllib
from pathlib import Path
from uuid import uuid4

import pytest
import yaml
from cloudcoil.models.prometheus_operator import v1 as operator
from services import BUILT, ROOT, Connector, Process, free_port, get, run

CHART = ROOT / "helm/redotap"
VALUES = {path.name.removesuffix("-values.yaml"): path for path in sorted(CHART.glob("ci/*-values.yaml"))}
OPERATOR_KINDS = ["ServiceMonitor", "PrometheusRule"]


def render(values: str, *settings: str) -> dict[str, dict]:
    """By kind, but for the dashboard's ConfigMap."""
    text = run("helm", "template", "cdc", CHART, "--values", VALUES[values], *(f"--set={each}" for each in settings))
    return {
        "dashboard" if each["metadata"]["name"].endswith("-dashboard") else each["kind"]: each
        for each in yaml.safe_load_all(text)
        if each
    }


def definition(kind: str) -> dict:
    """Makes the kind known. The Operator's own schema is applied by `test_the_operators_kinds_fit_its_schema`."""
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
        },
    }


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, port, token = tmp_path_factory.mktemp("cluster"), free_port(), uuid4().hex
    store, peer, key = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", folder / "key.pem"
    run("openssl", "genrsa", "-out", key, 2048)
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "apiserver.crt")}
    (folder / "config").write_text(
        json.dumps(
            {
                "clusters": [{"name": "test", "cluster": server}],
                "users": [{"name": "test", "user": {"token": token}}],
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
                "current-context": "test",
            }
        )
    )
    with (
        pytest.MonkeyPatch.context() as patch,
        Process(
            folder / "etcd.log",
            "etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}",
            f"--listen-peer-urls={peer}",
        ),
        Process(
            folder / "api.log",
            "kube-apiserver",
            f"--etcd-servers={store}",
            f"--cert-dir={folder}",
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--token-auth-file={folder}/tokens",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
        ) as api,
    ):
        patch.setenv("KUBECONFIG", str(folder / "config"))
        patch.setenv("KUBECACHEDIR", str(folder / "cache"))
        ready = ["kubectl", "get", "--raw", "/readyz"]
        api.wait_until("it is ready", lambda: subprocess.run(ready, capture_output=True, check=False).returncode == 0)
        run("kubectl", "create", "--filename=-", input=yaml.safe_dump_all(map(definition, OPERATOR_KINDS)))
        run("kubectl", "wait", "--for=condition=Established", "customresourcedefinitions", "--all")
        yield


@pytest.mark.parametrize("values", VALUES)
def test_the_api_server_accepts_it_in_a_restricted_namespace(cluster, values):
    run("helm", "lint", "--strict", CHART, "--values", VALUES[values])
    run("kubectl", "create", "namespace", values)
    run("kubectl", "label", "namespace", values, "pod-security.kubernetes.io/enforce=restricted")
    release = ["--namespace", values, "cdc"]
    run("helm", "install", *release, CHART, "--values", VALUES[values])
    run("helm", "upgrade", *release, CHART, "--reuse-values", "--set=replicas=3")

    manifest = run("helm", "get", "manifest", *release)
    objects = {each["kind"]: each for each in yaml.safe_load_all(manifest) if each}
    assert objects.keys() >= {*OPERATOR_KINDS, "Service", "ConfigMap", "PodDisruptionBudget"}
    # No controller runs, so the pod that the Deployment would make is sent from here.
    pod = objects["Deployment"]["spec"]["template"] | {"apiVersion": "v1", "kind": "Pod"}
    pod["metadata"]["name"] = "connector"
    everything = "\n---\n".join([manifest, run("helm", "get", "hooks", *release), yaml.safe_dump(pod)])
    run(
        "kubectl",
        "apply",
        "--namespace",
        values,
        "--server-side",
        "--force-conflicts",
        "--dry-run=server",
        "--validate=strict",
        "--warnings-as-errors",
        "--filename=-",
        input=everything,
    )


@pytest.mark.parametrize("kind", OPERATOR_KINDS)
def test_the_operators_kinds_fit_its_schema(kind):
    rendered = render("tuned")[kind]
    # A field that the schema does not have would be dropped on the way.
    assert getattr(operator, kind).model_validate(rendered).model_dump(by_alias=True, exclude_unset=True) == rendered
    assert kind not in render("minimal")


def test_the_selectors_meet():
    objects = render("tuned")
    pod, service = objects["Deployment"]["spec"]["template"], objects["Service"]
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert not service["spec"]["selector"].items() <= objects["Pod"]["metadata"]["labels"].items()
    assert objects["ServiceMonitor"]["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()


def test_only_the_connector_gets_a_spill_volume():
    objects = render("tuned")
    pods = objects["Deployment"]["spec"]["template"], objects["Pod"]
    assert [any("ephemeral" in volume for volume in pod["spec"]["volumes"]) for pod in pods] == [True, False]


def test_it_installs_the_dashboard_and_the_alerts_of_deploy(tmp_path):
    objects = render("tuned")
    assert objects["dashboard"]["data"]["redotap.json"] == (ROOT / "deploy/grafana/redotap.json").read_text()
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(objects["PrometheusRule"]["spec"]))
    run("promtool", "check", "rules", tmp_path / "rules.yaml")

    rules = {rule["alert"]: rule for rule in objects["PrometheusRule"]["spec"]["groups"][0]["rules"]}
    source = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yaml").read_text())["groups"]
    assert {rule["alert"] for group in source for rule in group["rules"]} - rules.keys() == {"RedotapLongTransaction"}
    assert all('namespace="default", job="cdc-redotap"' in rule["expr"] for rule in rules.values())
    assert rules["RedotapLagging"]["expr"].endswith("> 300")
    assert rules["RedotapSpillFilling"]["expr"].endswith(f"> {160 << 30}")
    assert rules["RedotapDown"]["annotations"]["runbook_url"] == "https://wiki.example.com/redotap#redotapdown"


def test_a_changed_setting_replaces_the_pods_and_the_buffer_follows_the_limit():
    before, after = render("minimal"), render("minimal", "resources.limits.memory=10Gi")
    annotations = [each["Deployment"]["spec"]["template"]["metadata"]["annotations"] for each in (before, after)]
    assert annotations[0] != annotations[1]
    assert tomllib.loads(after["ConfigMap"]["data"]["redotap.toml"])["buffer"]["memory"] == 1536 << 20


def test_a_network_policy_with_no_peers_admits_nobody():
    assert "ingress" not in render("secure", "networkPolicy.from=null")["NetworkPolicy"]["spec"]


def test_the_chart_has_the_version_of_the_program():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert run(BUILT / "redotap", "--version").split()[1] == chart["appVersion"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("image.repository=", "docker build --file deploy/Dockerfile"),
        ("config.oracle.connect=", "Set config.oracle.connect"),
        ("config.capture.include=null", "Set config.capture.include"),
        ("config.oracle.user=", "or walletSecret"),
        ("config.oracle.password=x", "would be stored in a ConfigMap"),
        ("config.registry.token=x", "would be stored in a ConfigMap"),
        (r"config.kafka.properties.sasl\.password=x", "would be stored in a ConfigMap"),
        ("config.kafka.properties.sasl.oauthbearer.client.secret=x", "would be stored in a ConfigMap"),
        ("config.tables.T.masks.EMAIL.hash=x", "Set REDOTAP_TABLES from a Secret"),
        ("config.kafka.standby=false", "pods overlap in an upgrade"),
        ("files.registry.ca_file.key=ca.crt", "missing property 'secret'"),
        ("resources.limits.memory=256Mi", "at least 512Mi"),
        ("buffer.memoryPercent=90", "memoryPercent"),
        ("replicaCount=2", "replicaCount"),
        ("monitoring.prometheusRule.enabled=true,monitoring.prometheusRule.thresholds.Lag=1", "does not exist: Lag"),
        ("monitoring.prometheusRule.enabled=true,monitoring.prometheusRule.thresholds.RedotapDown=1", "no threshold"),
    ],
)
def test_wrong_values_are_refused_with_the_reason(setting, message):
    with pytest.raises(AssertionError) as refusal:
        render("minimal", setting)
    assert message in str(refusal.value).split("\n", 1)[1]


class Pod:
    """Lays a pod's volumes out under a folder, and points its paths there."""

    def __init__(self, spec: dict, config: str, secrets: dict[str, dict[str, str]], root: Path):
        self.container, self.root = spec["containers"][0], root
        mounts = {mount["name"]: root / mount["mountPath"][1:] for mount in self.container["volumeMounts"]}
        for folder in mounts.values():
            folder.mkdir(parents=True, exist_ok=True)
        (mounts["config"] / "redotap.toml").write_text(config.replace('= "/', f'= "{root}/'))
        for source in spec["volumes"][0]["projected"]["sources"][1:]:
            (source,) = source.values()
            for item in source["items"]:
                file = mounts["config"] / item["path"]
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(secrets[source["name"]][item["key"]])

    def variables(self, oracle) -> dict[str, str]:
        given = {each["name"]: each["value"].replace("/", f"{self.root}/", 1) for each in self.container["env"]}
        return given | {"LD_LIBRARY_PATH": str(oracle.client)}

    def start(self, oracle) -> Connector:
        return Connector(self.root / "log", self.container["args"], self.variables(oracle))

    def probe(self, connector: Connector, name: str) -> int:
        return get(connector.url + self.container[name]["httpGet"]["path"]).status_code


@pytest.mark.parametrize("values", ["minimal", "tuned"])
def test_the_rendered_pods_check_stream_and_hand_over(values, oracle, kafka, tmp_path):
    objects = render(
        values,
        f"config.oracle.connect={oracle.connect}",
        f"config.oracle.user={oracle.user}",
        f"config.kafka.bootstrap={kafka}",
    )
    config, secrets = objects["ConfigMap"]["data"]["redotap.toml"], {"oracle": {"password": oracle.password}}
    check = Pod(objects["Pod"]["spec"], config, secrets, tmp_path / "check")
    assert run(BUILT / "redotap", *check.container["args"], env=check.variables(oracle)).endswith("ready\n")

    spec = objects["Deployment"]["spec"]["template"]["spec"]
    old, new = (Pod(spec, config, secrets, tmp_path / name) for name in ("old", "new"))
    with old.start(oracle) as first:
        first.wait_for_state("streaming")
        # An upgrade that cannot work must not get as far as replacing the writer.
        broken = Pod(spec, config, {"oracle": {"password": "wrong"}}, tmp_path / "broken")
        with broken.start(oracle) as refused:
            refused.wait_for_state("stopped")
            assert (broken.probe(refused, "livenessProbe"), broken.probe(refused, "readinessProbe")) == (200, 503)

        with new.start(oracle) as second:
            second.wait_for_state("standby")
            assert (old.probe(first, "readinessProbe"), new.probe(second, "readinessProbe")) == (200, 200)
            second.wait_until("it has read the schemas", lambda: get(f"{second.url}/subjects").is_success)
            assert [get(f"{each.url}/schemas/ids/1").status_code for each in (first, second)] == [404, 503]
            assert first.stop() == 0
            second.wait_until("it publishes", lambda: any(table["inserts"] for table in second.status()["tables"]))

            oracle.stop()
            second.wait_for_state("retrying")
            assert (new.probe(second, "livenessProbe"), new.probe(second, "readinessProbe")) == (200, 503)


def test_redotap_finds_every_file_of_the_secure_values(oracle, tmp_path):
    certificate, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    run(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=test",
        "-out",
        certificate,
        "-keyout",
        key,
    )
    content = {"password": "secret", "token": "secret", "tls.key": key.read_text()}
    content["tls.crt"] = content["ca.crt"] = certificate.read_text()
    closed = f"127.0.0.1:{free_port()}"
    objects = render("secure", f"config.kafka.bootstrap={closed}", f"config.registry.url=https://{closed}")
    secrets = dict.fromkeys(["kafka-user", "private-ca", "schema-registry", "redotap-admin"], content)
    pod = Pod(objects["Pod"]["spec"], objects["ConfigMap"]["data"]["redotap.toml"], secrets, tmp_path / "pod")
    assert Path(pod.variables(oracle)["TNS_ADMIN"]).is_dir()

    # With its settings and files read, all that is left to report is that nobody answers.
    done = subprocess.run(
        [BUILT / "redotap", "check"], env=pod.variables(oracle), capture_output=True, text=True, check=False
    )
    assert done.stdout.count(closed) >= 2 and "ORA-12154" in done.stdout, done
    assert str(pod.root) not in done.stdout
