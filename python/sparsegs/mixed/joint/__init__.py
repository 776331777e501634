"""The mixed model of several traits or environments, whose terms are ``Z (Sigma x K) Z'``."""
