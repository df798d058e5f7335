from .errors import InputError as InputError
from .keys import content_key as content_key
from .spec import Spec as Spec
