/* A 5x5 filter that repeats the image's edges. */
KERNEL convolution(GLOBAL float *out, GLOBAL const float *in, GLOBAL const float *weights, int n) {
  int x = GLOBAL_X, y = GLOBAL_Y;
  float sum = 0.0f;
  for (int dy = -2; dy <= 2; dy++)
    for (int dx = -2; dx <= 2; dx++) {
      int row = min(max(y + dy, 0), n - 1), column = min(max(x + dx, 0), n - 1);
      sum += weights[(dy + 2) * 5 + dx + 2] * in[row * n + column];
    }
  out[y * n + x] = sum;
}
