"""The Secret through which replicas share their certificate."""

import logging
from datetime import UTC, datetime

from podplace.install.names import SECRET_NAME, new_object
from podplace.results import PodplaceError
from podplace.server.issuing import KeyPair, issue, spell_host
from podplace.server.mirror import ObjectMirror
from podplace.sources.cluster import Client, resources

_log = logging.getLogger(__name__)


class CertificateSecret(ObjectMirror):
    def __init__(self, client: Client, namespace: str, hosts: set[str]) -> None:
        super().__init__(client, resources.SECRETS, namespace, SECRET_NAME)
        self._hosts = set(map(spell_host, hosts))

    def read(self) -> KeyPair:
        try:
            if not self.live:
                raise PodplaceError("it does not exist")
            return KeyPair.from_secret(self.live)
        except PodplaceError as error:
            name = f"{self.namespace}/{self.name}"
            raise PodplaceError(f"the Secret {name} cannot be used: {error}") from None

    async def renew(self) -> None:
        """Issue a certificate if one is needed. Of replicas that race, all but one get a 409."""
        if not (secret := self.live):
            # Only an empty one, since an apply cannot be made to fail where another came first.
            empty = new_object("v1", "Secret", self.name, self.namespace)
            secret = await self.record(self.client.apply(self.resource, empty))
        now, hosts = datetime.now(UTC), self._hosts
        try:
            pair = KeyPair.from_secret(secret)
        except PodplaceError as error:
            reason = str(error)
        else:
            if not hosts <= pair.hosts:
                # Replicas that are still running may be called by the old names.
                reason, hosts = "it is for other hosts", hosts | pair.hosts
            elif pair.is_due(now):
                reason = "it is due"
            elif not pair.is_signed_by_its_authority():
                reason = "ca.crt did not sign it"
            else:
                return
        renewed = {**secret, "data": issue(hosts, now).to_secret_data()}
        await self.record(self.client.replace(self.resource, renewed))
        _log.info("certificate issued", extra={"reason": reason})
