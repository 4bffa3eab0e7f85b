//! Empty. iceoryx2 has bindgen built everywhere, but calls it only on QNX.
