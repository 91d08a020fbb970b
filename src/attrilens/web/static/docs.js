SwaggerUIBundle({ url: "/openapi.json", dom_id: "#routes", tryItOutEnabled: true, validatorUrl: null });
