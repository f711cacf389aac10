"""Whether what Pagemill deletes really goes, or stays behind as an old version."""

from typing import TYPE_CHECKING

from pagemill_cli.doctor.finding import Finding
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.errors import StorageUnavailable

if TYPE_CHECKING:
    from mypy_boto3_s3.type_defs import LifecycleRuleOutputTypeDef

_ADD_A_RULE = "Add a lifecycle rule that expires them: docs/operations.md#versioned-buckets."


def check_versioning(storage: Storage) -> Finding:
    try:
        with storage.calling():
            # A suspended bucket still has the versions from before.
            is_versioned = storage.client.get_bucket_versioning(Bucket=storage.bucket).get("Status")
    except StorageUnavailable as trouble:
        if trouble.reason != "NotImplemented":
            return _unknown(trouble, "s3:GetBucketVersioning")
        is_versioned = None
    if not is_versioned:
        return Finding("versioning", "ok", "It is off, so what is deleted is gone.")
    try:
        with storage.calling():
            lifecycle = storage.client.get_bucket_lifecycle_configuration(Bucket=storage.bucket)
        rules = lifecycle.get("Rules", [])
    except StorageUnavailable as trouble:
        if trouble.reason != "NoSuchLifecycleConfiguration":
            return _unknown(trouble, "s3:GetLifecycleConfiguration")
        rules = []
    if terms := [days for rule in rules if (days := _days_until_all_go(rule, storage.root))]:
        return Finding("versioning", "ok", f"Old versions expire after {min(terms)} days.")
    detail = "Deleted documents stay in the bucket for ever, as old versions."
    return Finding("versioning", "warning", detail, _ADD_A_RULE)


def _days_until_all_go(rule: "LifecycleRuleOutputTypeDef", root: str) -> int | None:
    """None for a rule that spares some: by their key, tags or size, or for being the newest."""
    expiry, chosen = rule.get("NoncurrentVersionExpiration", {}), rule.get("Filter", {})
    conditions = {"Prefix": rule.get("Prefix", ""), **(chosen.get("And") or chosen)}
    covers_all = root.startswith(str(conditions.pop("Prefix"))) and not any(conditions.values())
    if rule["Status"] != "Enabled" or not covers_all or expiry.get("NewerNoncurrentVersions"):
        return None
    return expiry.get("NoncurrentDays")


def _unknown(trouble: StorageUnavailable, permission: str) -> Finding:
    detail = f"Cannot tell whether deleted documents stay as old versions: {trouble.reason}"
    remedy = f"Allow {permission}, or look yourself: docs/operations.md#versioned-buckets."
    return Finding("versioning", "warning", detail, remedy)
