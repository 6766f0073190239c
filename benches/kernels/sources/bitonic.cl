KERNEL bitonic(GLOBAL uint *out, GLOBAL const uint *in) {
  SHARED uint keys[512];
  int t = LOCAL_X, i = BLOCK_X * 512 + t;
  keys[t] = in[i];
  keys[t + 256] = in[i + 256];
  BARRIER();
  for (int size = 2; size <= 512; size *= 2)
    for (int stride = size / 2; stride > 0; stride /= 2) {
      int low = 2 * t - (t & (stride - 1));
      uint a = keys[low], b = keys[low + stride];
      if ((a > b) == ((low & size) == 0)) {
        keys[low] = b;
        keys[low + stride] = a;
      }
      BARRIER();
    }
  out[i] = keys[t];
  out[i + 256] = keys[t + 256];
}
