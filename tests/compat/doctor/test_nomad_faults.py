"""N1 to N6: the doctor finds what this version of Nomad has, names it, and repairs it for good."""

from tests.compat.doctor.nomad_faults import plant_all
from tests.compat.doctor.ward_tools import doctor_tokens, examine, nomad_entries, outcome, pids
from tests.harness.patient import WATCHFUL_SERVER


def test_faults_are_found_named_and_repaired(ward):
    server = ward.start_nomad_server("127.0.0.10", server=WATCHFUL_SERVER)
    faults = plant_all(ward, server).values()
    present = [fault for fault in faults if fault.kind]
    tokens = doctor_tokens(ward, server)

    audit = examine(ward, server, "-settle=1s", **tokens)
    assert (audit.code, audit.blind) == (2, [])
    assert sorted(each["ServiceID"] for each in audit.findings) == sorted(f.entry["ID"] for f in present)
    for fault in present:
        finding = audit.one(ServiceID=fault.entry["ID"])
        assert (finding["Kind"], finding["Provider"], finding["Outcome"]) == (fault.kind, "nomad", "")
        for field in ("ServiceName", "AllocID", "Namespace", "JobID"):
            assert finding[field] == fault.entry[field]
        assert fault.node in (None, finding["Node"])
        assert all(finding[field] for field in ("Evidence", "Cause", "Repair"))
        # Nomad's catalog hands out an entry whatever its health.
        assert finding["TakesTraffic"] == (fault.kind == "zombie")
    for fault in faults:
        fault.assert_signature(ward, server)

    repair = examine(ward, server, "-settle=1s", "-fix", "-yes", "-verify=3s", **tokens)
    assert [outcome(each) for each in repair.findings] == ["repaired"] * len(present)
    assert (repair.code, repair.blind) == (0, [])
    for fault in faults:
        entry = fault.entry
        assert pids(ward, entry["JobID"]) == fault.pids
        assert fault.is_listed(server) == bool(fault.pids)
        assert len(nomad_entries(server, entry["ServiceName"], entry["Namespace"])) == len(fault.pids)
    (journal,) = ward.folder.glob("muster-doctor-journal-*.jsonl")
    assert all(fault.entry["ID"] in journal.read_text() for fault in present if fault.kind == "zombie")

    after = examine(ward, server, "-settle=1s", **tokens)
    assert (after.code, after.findings, after.blind) == (0, [], [])
