"""One run of the job, and the steps that it is made of. Start at `job.py`."""
