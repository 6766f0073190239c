KERNEL search(GLOBAL uint *out, GLOBAL const uint *sorted, GLOBAL const uint *keys, int n) {
  uint key = keys[GLOBAL_X];
  int low = 0, high = n;
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] < key)
      low = middle + 1;
    else
      high = middle;
  }
  out[GLOBAL_X] = low;
}
