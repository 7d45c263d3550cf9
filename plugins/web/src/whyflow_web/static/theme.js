// Not a module, so that it runs before the first paint and a chosen theme doesn't flash.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
