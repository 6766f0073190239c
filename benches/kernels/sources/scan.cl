KERNEL scan(GLOBAL uint *out, GLOBAL const uint *in) {
  SHARED uint sums[256];
  int t = LOCAL_X;
  sums[t] = in[GLOBAL_X];
  BARRIER();
  for (int offset = 1; offset < 256; offset *= 2) {
    uint before = t >= offset ? sums[t - offset] : 0;
    BARRIER();
    sums[t] += before;
    BARRIER();
  }
  out[GLOBAL_X] = sums[t];
}
