"""Public measurements that users can fetch from their sources."""
