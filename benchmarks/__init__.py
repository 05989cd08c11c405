"""Speed beside the best peers. Run `python -m benchmarks [NAME ...]` on an idle machine."""
