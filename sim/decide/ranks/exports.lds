{
  /* The program must not find this library's copy of the C++ library. */
  local: _Z*;
};
