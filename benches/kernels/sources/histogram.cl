KERNEL histogram(GLOBAL uint *bins, GLOBAL const uint *in) {
  ATOMIC_ADD(&bins[in[GLOBAL_X]], 1u);
}
