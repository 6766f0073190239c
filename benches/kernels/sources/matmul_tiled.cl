KERNEL matmul_tiled(GLOBAL float *out, GLOBAL const float *a, GLOBAL const float *b, int n) {
  SHARED float left[16][16], right[16][16];
  int x = LOCAL_X, y = LOCAL_Y;
  float sum = 0.0f;
  for (int base = 0; base < n; base += 16) {
    left[y][x] = a[GLOBAL_Y * n + base + x];
    right[y][x] = b[(base + y) * n + GLOBAL_X];
    BARRIER();
    for (int k = 0; k < 16; k++)
      sum += left[y][k] * right[k][x];
    BARRIER();
  }
  out[GLOBAL_Y * n + GLOBAL_X] = sum;
}
