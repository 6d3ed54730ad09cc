<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="kernlaw" time="0.362">
  <testsuite name="kernels.py" tests="1" failures="1" errors="0" skipped="0" time="0.003">
    <testcase classname="kernels.py" name="flatten_cells" time="0.003"><failure type="failed" message="failed: 20 cases, 20 failed">flatten_cells on kernels.py: wrong-shape
  law:     The result has one axis, and copies of the input&#39;s cells in row-major order. Every valid call is accepted, and its inputs are left unchanged.
  input:   flatten
             x = shape [0]: {}
  wrong:   out has shape [1, 0], and should have [0]
  cause:   no freedom explains it
  replay:  kernlaw replay report/cases/kernels.py/flatten_cells.json --subject kernels.py
</failure></testcase>
  </testsuite>
</testsuites>
