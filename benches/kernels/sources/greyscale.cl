KERNEL greyscale(GLOBAL uchar *out, GLOBAL const uchar *rgb) {
  int i = GLOBAL_X;
  out[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}
