KERNEL reduce(GLOBAL float *out, GLOBAL const float *in) {
  SHARED float partial[256];
  int t = LOCAL_X, i = BLOCK_X * 512 + t;
  partial[t] = in[i] + in[i + 256];
  BARRIER();
  for (int stride = 128; stride > 0; stride /= 2) {
    if (t < stride)
      partial[t] += partial[t + stride];
    BARRIER();
  }
  if (t == 0)
    out[BLOCK_X] = partial[0];
}
