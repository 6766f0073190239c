/* Every fused operation is explicit, so that both compilers give the same counts. */
KERNEL mandelbrot(GLOBAL uint *out, int n) {
  float re = fma((float)GLOBAL_X, 2.5f / n, -2.0f), im = fma((float)GLOBAL_Y, 2.5f / n, -1.25f);
  float x = 0.0f, y = 0.0f;
  uint count = 0;
  while (count < 128 && fma(x, x, y * y) < 4.0f) {
    float next = fma(x, x, fma(-y, y, re));
    y = fma(2.0f * x, y, im);
    x = next;
    count++;
  }
  out[GLOBAL_Y * n + GLOBAL_X] = count;
}
