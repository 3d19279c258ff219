# LEFTOVER: sdp.mixing
