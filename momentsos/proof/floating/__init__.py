# LEFTOVER: momentsos.proof.lemmas, momentsos.proof.schema
