"""What the loop remembers from one check to the next: of a question, a forecaster and a scope.

Other modules read the fields, and change them only through the methods. The memory is stored as
JSON, in which some fields have shorter names.
"""
