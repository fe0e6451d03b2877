package server

import (
	"fmt"
	"os"

	"github.com/paddock/paddock/internal/server/model"
)

func (s *Server) loadModels() (*model.Models, error) {
	models, err := model.New(s.config.Models, string(s.dir), os.Getenv)
	if id := s.config.Review.Model; err == nil && id != "" {
		if _, err := models.Info(id); err != nil {
			return nil, fmt.Errorf("review.%w", err)
		}
	}
	return models, err
}
