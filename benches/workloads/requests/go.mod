module requests

go 1.21
