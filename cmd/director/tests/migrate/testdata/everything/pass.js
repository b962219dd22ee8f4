module.exports = function () { return true; }
