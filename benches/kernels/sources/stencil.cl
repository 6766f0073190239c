KERNEL stencil(GLOBAL float *out, GLOBAL const float *in, int n) {
  int x = GLOBAL_X, y = GLOBAL_Y, i = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
    out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}
