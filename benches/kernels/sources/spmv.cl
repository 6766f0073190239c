KERNEL spmv(GLOBAL float *out, GLOBAL const uint *starts, GLOBAL const uint *columns,
            GLOBAL const float *values, GLOBAL const float *x) {
  int row = GLOBAL_X;
  float sum = 0.0f;
  for (uint k = starts[row]; k < starts[row + 1]; k++)
    sum += values[k] * x[columns[k]];
  out[row] = sum;
}
