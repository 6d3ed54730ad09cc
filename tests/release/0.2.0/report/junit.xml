<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="kernlaw" time="0.816">
  <testsuite name="kernels.py" tests="6" failures="3" errors="0" skipped="0" time="0.053">
    <testcase classname="kernels.py" name="mul_cells" time="0.003"></testcase>
    <testcase classname="kernels.py" name="pick_cells" time="0.011"><failure type="failed" message="failed: 130 cases, 12 failed">pick_cells on kernels.py: wrong-value
  law:     Each cell is what some evaluation of the formula can give. Every valid call is accepted, and its inputs are left unchanged.
  input:   pick
             x = shape [1, 1]: {1 (0x3f800000)}
             at = int64, shape [1]: {-1}
             total = shape [1]: {0 (0x00000000)}
             gain = 1 (0x3f800000)
             negate = 0
  wrong:   out[0] is 1 (0x3f800000), and should be 0 (0x00000000): off by 1.43e+45 times the permitted error
           even with every freedom, the formula permits only 0
  cause:   no freedom explains it
  replay:  kernlaw replay report/cases/kernels.py/pick_cells.json --subject kernels.py --formulas pick.kl --op block_norm --op mul --op pick
</failure></testcase>
    <testcase classname="kernels.py" name="block_norm_cells" time="0.009"></testcase>
    <testcase classname="kernels.py" name="mul_cells[float16]" time="0.011"><failure type="failed" message="failed: 130 cases, 47 failed">mul_cells[float16] on kernels.py: wrong-value
  law:     The result has the shape that a and b broadcast to, and each cell is a * b, rounded once. Every valid call is accepted, and its inputs are left unchanged.
  input:   mul
             a = float16, shape []: {1 (0x3c00)}
             b = float16, shape []: {-1 (0xbc00)}
  wrong:   out is 1 (0x3c00), and should be -1 (0xbc00)
  cause:   no freedom explains it
  replay:  kernlaw replay report/cases/kernels.py/mul_cells.float16.json --subject kernels.py --formulas pick.kl --op block_norm --op mul --op pick
</failure></testcase>
    <testcase classname="kernels.py" name="pick_cells[float16]" time="0.009"><failure type="failed" message="failed: 130 cases, 12 failed">pick_cells[float16] on kernels.py: wrong-value
  law:     Each cell is what some evaluation of the formula can give. Every valid call is accepted, and its inputs are left unchanged.
  input:   pick
             x = float16, shape [1, 1]: {1 (0x3c00)}
             at = int64, shape [1]: {-1}
             total = shape [1]: {0 (0x00000000)}
             gain = 1 (0x3f800000)
             negate = 0
  wrong:   out[0] is 1 (0x3c00), and should be 0 (0x0000): off by 3.36e+07 times the permitted error
           even with every freedom, the formula permits only 0
  cause:   no freedom explains it
  replay:  kernlaw replay report/cases/kernels.py/pick_cells.float16.json --subject kernels.py --formulas pick.kl --op block_norm --op mul --op pick
</failure></testcase>
    <testcase classname="kernels.py" name="block_norm_cells[float16]" time="0.010"></testcase>
    <system-out>Checked: mul, pick, block_norm, in float32 and float16, against the specification&#39;s bits and the formulas; largest: block_norm rows=128 n=32, pick rows=2047 n=2.
Not checked: add, flatten, softmax (each: --op leaves it out); 61 operations that the subject does not offer.
Not tried: the laws that --law or --skip leaves out; the sizes of real models; calls beyond those that the subject takes (valid calls only); under some laws, inputs of these classes: empty with a huge extent, over 2^16 cells, an axis over 2^16.
Failed: pick_cells, mul_cells[float16], pick_cells[float16].
Next: fix pick_cells (out[0] is 1 (0x3f800000), and should be 0 (0x00000000): off by 1.43e+45 times the permitted error) or its formula (see &#34;When a right kernel fails&#34; in docs/own-operation.md), and try its case again with kernlaw replay report/cases/kernels.py/pick_cells.json --subject kernels.py --formulas pick.kl --op block_norm --op mul --op pick</system-out>
  </testsuite>
</testsuites>
