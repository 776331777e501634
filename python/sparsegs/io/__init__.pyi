from .formats import read_genotypes as read_genotypes
from .joining import join as join
from .output import atomic_write as atomic_write
from .output import refuse_overwrite as refuse_overwrite
from .output import write_table as write_table
from .phenotypes import read_phenotypes as read_phenotypes
from .plink import write_bed as write_bed
from .relationships import read_relationships as read_relationships
