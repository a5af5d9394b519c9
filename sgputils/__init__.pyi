from .api.concordance import concordance as concordance
from .api.copula import copula as copula
from .api.fit import fit as fit
from .api.sgp import sgp as sgp
from .api.summarize import summarize as summarize
from .errors import InputError as InputError
