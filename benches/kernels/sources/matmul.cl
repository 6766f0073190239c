KERNEL matmul(GLOBAL float *out, GLOBAL const float *a, GLOBAL const float *b, int n) {
  int row = GLOBAL_Y, column = GLOBAL_X;
  float sum = 0.0f;
  for (int k = 0; k < n; k++)
    sum += a[row * n + k] * b[k * n + column];
  out[row * n + column] = sum;
}
