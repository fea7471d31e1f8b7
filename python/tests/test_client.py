import asyncio
import base64
import json
import unittest
from pathlib import Path

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from stack import CLERK, break_glass, qk

import qkernel


class Client(unittest.TestCase):
    def test_a_guarded_function_runs_only_on_the_path_that_was_checked(self):
        @qkernel.Gateway().guard("fs.read:{path}")
        def read(path):
            return path

        Path("notes").symlink_to(".env")
        self.assertEqual(read(Path("plain")), Path("plain").resolve())
        with self.assertRaisesRegex(qkernel.Denied, r"\.env is not allowed"):
            read("notes")

    def test_only_the_host_states_a_cost_and_no_argument_climbs_out_of_its_segment(self):
        def pay(to, amount=None):
            return amount

        needs = {"request": "pay.send:vendors/{to}", "cost": "amount", "unit": "credits"}
        as_host = qkernel.Gateway(agent=CLERK, token="host", run="r1").guard(**needs)(pay)
        self.assertEqual(as_host(17, amount=3), 3)
        for arguments in [(17,), (17, True), (17, 2.5), ("17/x", 3)]:
            self.assertRaises(qkernel.Denied, as_host, *arguments)
        self.assertRaises(qkernel.ApprovalNeeded, as_host, 17, 21)
        with self.assertRaisesRegex(qkernel.GatewayError, "only the host"):
            qkernel.Gateway().guard(**needs)(pay)(17, 0)

    def test_an_envelope_is_in_canonical_form_and_proves_the_agent_over_a_socket(self):
        secret = Ed25519PrivateKey.from_private_bytes(bytes([7] * 32))
        key = qkernel.AgentKey(secret.sign, 'h\u00f6st "a"')
        gateway = qkernel.Gateway("unix:gateway.sock", agent=CLERK, key=key)
        self.assertTrue(gateway.decide("pay.send", {"amount": 1}))
        self.assertEqual(asyncio.run(gateway.adecide("pay.send")).reason, "no_cost")
        claims = base64.urlsafe_b64decode(key._envelope(CLERK, "GET /", b"").split(".")[0] + "==")
        self.assertEqual(claims, rfc8785.dumps(json.loads(claims)))

    def test_a_nested_call_shares_its_trace_and_an_exception_is_a_failure(self):
        gateway, request = qkernel.Gateway(), f"fs.read:{qkernel.file('nested')}"
        with (
            self.assertRaises(KeyError),
            gateway.permit(request) as outer,
            gateway.permit(request) as inner,
        ):
            raise KeyError
        with gateway.permit(request) as later:
            traces = [it.traceparent.split("-")[1] for it in (outer, inner, later)]
        self.assertTrue(traces[0] == traces[1] != traces[2])
        states = [call["state"] for call in qk(f"activity {CLERK} --last 3")["recent"]]
        self.assertEqual(states[:2], ["failed", "failed"])

    def test_the_public_names_are_those_of_the_first_release(self):
        refusals = {"Refused", "Denied", "Stopped", "ApprovalNeeded", "GatewayError"}
        others = {"Gateway", "Permit", "Decision", "Needs", "AgentKey", "file"}
        self.assertEqual(set(qkernel.__all__), refusals | others)
        self.assertTrue(all(hasattr(qkernel, name) for name in qkernel.__all__))

    def test_a_gateway_that_is_away_refuses(self):
        with self.assertRaises(qkernel.GatewayError), qkernel.Gateway("unix:away").permit("a"):
            self.fail("the body ran")


class Stop(unittest.TestCase):
    def test_a_stop_cancels_async_code_and_is_seen_by_sync_code(self):
        gateway = qkernel.Gateway()

        @gateway.guard("pay.send:slow")
        async def pay(amount):
            await asyncio.gather(asyncio.to_thread(break_glass), asyncio.Event().wait())

        with gateway.permit("pay.send:sync", {"amount": 1}) as permit:
            permit.check()
            with self.assertRaisesRegex(qkernel.Stopped, "break-glass"):
                asyncio.run(pay(1))
            self.assertRaises(qkernel.Stopped, permit.check)
