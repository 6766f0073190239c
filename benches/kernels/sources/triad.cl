KERNEL triad(GLOBAL float *out, GLOBAL const float *a, GLOBAL const float *b, int n) {
  int i = GLOBAL_X;
  if (i < n)
    out[i] = a[i] + 3.0f * b[i];
}
