# LEFTOVER: momentsos.proof.schema
from momentsos.proof.schema import InvalidCertificateError as InvalidCertificateError
