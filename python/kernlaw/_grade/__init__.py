"""`kernlaw grade`, which checks solutions to problems in KernelBench's form.

Three processes take part. The command hands out jobs and needs no PyTorch. A grader loads one problem and
runs the check. The solution is loaded only in the check's isolated process, which sees no reference's result.
"""
