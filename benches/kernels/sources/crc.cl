/* The CRC-32 of each thread's own message, by a table that each block builds. */
KERNEL crc(GLOBAL uint *out, GLOBAL const uchar *messages, int length) {
  SHARED uint table[256];
  uint entry = LOCAL_X;
  for (int bit = 0; bit < 8; bit++)
    entry = entry & 1 ? entry >> 1 ^ 0xedb88320u : entry >> 1;
  table[LOCAL_X] = entry;
  BARRIER();
  uint remainder = 0xffffffffu;
  for (int k = 0; k < length; k++)
    remainder = table[(remainder ^ messages[GLOBAL_X * length + k]) & 255] ^ remainder >> 8;
  out[GLOBAL_X] = ~remainder;
}
