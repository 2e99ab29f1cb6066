"""The numbers and layouts of DNS messages (RFC 1035 and RFC 6891)."""

import struct

# Types of records and questions.
A = 1
NS = 2
CNAME = 5
SOA = 6
PTR = 12
TXT = 16
AAAA = 28
SRV = 33
OPT = 41
IXFR = 251
AXFR = 252
ANY = 255

INTERNET = 1  # The class.

# Flags of the header.
RESPONSE = 0x8000
OPCODE = 0x7800
AUTHORITATIVE = 0x0400
TRUNCATED = 0x0200
RECURSION_DESIRED = 0x0100
RECURSION_AVAILABLE = 0x0080
CHECKING_DISABLED = 0x0010
STATUS = 0x000F

DNSSEC_OK = 0x8000  # A flag of the OPT record.

# Statuses.
NOERROR = 0
FORMERR = 1
SERVFAIL = 2
NXDOMAIN = 3
NOTIMP = 4
REFUSED = 5
BADVERS = 16

# Extended DNS Errors (RFC 8914).
OTHER_ERROR = 0
STALE_ANSWER = 3
NOT_AUTHORITATIVE = 20
NO_REACHABLE_AUTHORITY = 22

HEADER = struct.Struct("!6H")  # The id, the flags, and how many records each of four sections has.
PAIR = struct.Struct("!2H")
RECORD_FIELDS = struct.Struct("!HHIH")  # After the owner: type, class, TTL and the length of the data.

POINTER = 0xC000
MAX_POINTER_OFFSET = 0x3FFF
MAX_LABEL_BYTES = 63
MAX_NAME_BYTES = 255
PLAIN_UDP_BYTES = 512
MAX_UDP_BYTES = 4096
MAX_TCP_BYTES = 65535
