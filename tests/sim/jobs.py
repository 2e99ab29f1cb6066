"""The operator's jobs. Each seed gives them policies of its own."""

from muster.text.duration import MILLISECOND, SECOND
from tests.harness import jobs

TYPES = {
    "web": "service",
    "api": "service",
    "ping": "service",
    "pong": "service",
    "batch": "batch",
    "agent": "system",
}
_PARTNERS = {"ping": "pong", "pong": "ping"}


class Job:
    def __init__(self, name, random):
        self.name, self.type = name, TYPES[name]
        self.revision = self.tag = self.canaries = 0
        self.count = 1 if self.type == "system" else random.randint(1, 2 if name in _PARTNERS else 3)
        self.partner = _PARTNERS.get(name)  # Its template names that job's instances.
        self.has_sidecar = name == "api"
        self.has_check = name in _PARTNERS or random.random() < 0.7
        self.restarts_when_sick = self.has_check and random.random() < 0.3
        self.reverts = random.random() < 0.2
        self.waits_for_nodes = self.type == "service" and random.random() < 0.2
        self._provider = random.choice(("nomad", "consul"))
        self.lookup = random.choice(("service", "service", "nomadService"))
        self._promotes_itself = random.random() < 0.3
        self._parallel = random.choice((0, 1, 1, 2))
        self._attempts = random.choice((0, 1, 3))
        # A system job's allocation that fails is replaced after minutes, and no policy changes that.
        self._mode = "delay" if self.type == "system" or random.random() < 0.3 else "fail"
        self._reconcile = random.choice(
            ("keep_original", "keep_replacement", "best_score", "longest_running")
        )
        self.reads_variable = random.random() < 0.3
        self.has_identity = random.random() < 0.4
        self._identity_ttl = random.choice((0, 20 * SECOND))

    def services_of(self, task_name):
        if self.type == "batch":
            return ()
        return (self.name,) if task_name == "main" else (f"{self.name}-{task_name}",)

    def document(self):
        main = self._task("main", "work" if self.type == "batch" else "serve")
        tasks = [main]
        if partner := self.partner:
            text = f'{{{{range {self.lookup} "{partner}"}}}}{{{{.Address}}}}:{{{{.Port}}}} {{{{end}}}}'
            template = {"EmbeddedTmpl": text, "DestPath": "local/peers", "ChangeMode": "restart"}
            main["Templates"] = [template | {"Splay": 500 * MILLISECOND}]
        if self.reads_variable:
            text = f'{{{{with nomadVar "nomad/jobs/{self.name}"}}}}{{{{.value}}}}{{{{end}}}}'
            template = {"EmbeddedTmpl": text, "DestPath": "secrets/value", "Splay": 500 * MILLISECOND}
            main["Templates"] = [*main.get("Templates", ()), template]
        if self.has_identity:
            identity = {
                "Name": "own",
                "Audience": ["nomadproject.io"],
                "File": True,
                "TTL": self._identity_ttl,
            }
            main["Identities"] = [identity]
        if self.has_sidecar:
            service = self._service(f"{self.name}-proxy", Checks=[])
            lifecycle = {"Hook": "prestart", "Sidecar": True}
            tasks.append(self._task("proxy", "serve", Lifecycle=lifecycle, Services=[service]))
        group = jobs.group(*tasks, Count=self.count, **self._policies())
        if self.type != "batch":
            group["Services"] = [self._service(self.name, Checks=[self._check()] if self.has_check else [])]
        return jobs.job(group, name=self.name, Type=self.type)

    def _task(self, name, command, **fields):
        return jobs.task(
            name, command, Env={"REVISION": str(self.revision)}, KillTimeout=2 * SECOND, **fields
        )

    def _service(self, name, **fields):
        return jobs.service(name, Provider=self._provider, Tags=[f"t{self.tag}"], **fields)

    def _check(self):
        check = jobs.http_check(Interval=3 * SECOND, Timeout=SECOND, Path=f"/health/{self.tag // 2}")
        if self.restarts_when_sick:
            check["CheckRestart"] = {"Limit": 2, "Grace": 2 * SECOND}
        return check

    def _policies(self):
        attempts = self._attempts or int(self._mode == "delay")
        restart = {"Attempts": attempts, "Interval": 10 * SECOND, "Delay": SECOND, "Mode": self._mode}
        policies = {"RestartPolicy": restart}
        health = {"MinHealthyTime": SECOND, "HealthyDeadline": 12 * SECOND}
        if self.type != "system":
            policies["ReschedulePolicy"] = {
                "Unlimited": True,
                "Attempts": 0,
                "Delay": 5 * SECOND,
                "DelayFunction": "constant",
            }
        if self.type != "batch":
            policies["Update"] = health | {
                "MaxParallel": self._parallel or self.canaries,
                "ProgressDeadline": 20 * SECOND,
                "Canary": self.canaries,
                "AutoPromote": self._promotes_itself and self.canaries > 0,
                "AutoRevert": self.reverts,
            }
        if self.type == "service":
            policies["Migrate"] = health
        if self.waits_for_nodes:
            policies["Disconnect"] = {"LostAfter": 20 * SECOND, "Reconcile": self._reconcile}
        return policies
