"""Post-training quantization: the plan, and the measurements that fill it in."""
