"""A state with a keyring, and no server."""

import os
from functools import cache
from random import Random

from muster.control.cluster import found_cluster
from muster.control.keys import add_key
from muster.identity.ciphers import make_signing_key
from muster.identity.keyring import Keyring
from muster.identity.root_key import RootKey
from muster.model.moment import Moment, new_id
from muster.state.state import State

ROOT, OTHER_ROOT = b"r" * 32, b"o" * 32
signing_key = cache(make_signing_key)


def keyring_of(*roots):
    return Keyring(RootKey(roots, "/etc/root.key"), os.urandom)


class Keyed:
    def __init__(self, root=ROOT):
        self.state, self.keyring, self.now, self.random = State(), keyring_of(root), 1, Random()
        self.decide(found_cluster)
        self.first = self.rotate()

    def decide(self, decision, *arguments, **options):
        moment = Moment(index=self.state.index + 1, time=self.now, random=self.random)
        changes = decision(self.state, moment, *arguments, **options)
        self.state.apply(changes, moment.index)
        return changes

    def rotate(self, **options):
        key = self.keyring.new_key(new_id(self.random), signing_key())
        return self.decide(add_key, key, **options).put[0]
