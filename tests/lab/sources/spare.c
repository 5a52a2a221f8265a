/* Nothing refers to this function, so its bytes survive only without /OPT:REF. */
unsigned spare(void) { return 0x5ca1ab1e; }
